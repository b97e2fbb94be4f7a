def report(found):
    return ""
