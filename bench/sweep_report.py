def report(found): return ""
