"""`python DIRECTORY/PACKAGE TASK`: answer DIRECTORY/request.json with DIRECTORY/result.json."""

import importlib
import json
import os
import sys


def main() -> None:
    directory, package = os.path.split(os.path.dirname(os.path.abspath(__file__)))
    sys.path[0] = directory
    os.chdir(directory)
    with open("request.json", encoding="utf-8") as file:
        request = json.load(file)
    result = importlib.import_module("." + sys.argv[1], package).main(request)
    with open(os.path.join(directory, "result.json"), "w", encoding="utf-8") as file:
        json.dump(result, file)


if __name__ == "__main__":
    if sys.version_info < (3, 8):  # noqa: UP036
        sys.exit("sitewheels needs Python 3.8 or later here, and " + sys.executable + " is " + sys.version.split()[0])
    main()
