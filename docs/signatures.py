"""A Griffe extension that keeps the API reference true to the signatures.

Left alone, Griffe gives all the parameters of a docstring line such as "a, b, c" the default of the
first, drops what follows a set of choices, and shows private parameters.
"""

import re

import griffe


class TrueSignatures(griffe.Extension):
    def on_function(self, *, func, **_):
        func.parameters = griffe.Parameters(*(p for p in func.parameters if p.name[0] != "_"))
        _mend_parameters(func)

    def on_class(self, *, cls, **_):
        _mend_parameters(cls)


def _mend_parameters(owner):
    if owner.docstring is None:
        return
    lines = re.findall(r"^([\w, ]+) : (.*?)(?:,? ?default=.*)?$", owner.docstring.value, re.M)
    # Reversed, because an attribute further down may have a parameter's name.
    types = {name: text for names, text in reversed(lines) for name in names.split(", ")}
    defaults = {parameter.name: parameter.default for parameter in owner.parameters}
    for section in owner.docstring.parsed:
        if section.kind is griffe.DocstringSectionKind.parameters:
            for parameter in section.value:
                parameter.annotation = types.get(parameter.name) or None
                parameter.value = None if "*" in parameter.name else defaults.get(parameter.name)
