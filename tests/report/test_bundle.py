"""Joining modules into one script."""

import shutil
import subprocess

import pytest

from runlane.views.html.bundle import bundle


def test_each_module_keeps_its_own_names_and_runs_once_before_those_that_need_it():
    if not (node := shutil.which("node")):
        pytest.skip("running a script needs node")
    modules = {
        "a/main.js": 'import { twice as double,\n  Box } from "../b/box.js";\nimport { size } from "./size.js";\n'
        "const own = 1;\nconsole.log(own, size, double(), new Box().own);\n",
        "b/box.js": 'import { size } from "../a/size.js";\nconst own = 2;\n'
        "export function twice() { return own * size; }\nexport class Box { own = own; }\n",
        "a/size.js": 'console.log("once");\nconst own = 5;\nexport const size = own;\n',
    }

    script = bundle("a/main.js", modules.__getitem__)

    assert subprocess.run([node], input=script, capture_output=True, text=True).stdout == "once\n1 5 10 2\n"


@pytest.mark.parametrize(
    "line", ["export let a = 1;", "export default 1;", 'import * as b from "./b.js";', 'import { a } from "./a.js";']
)
def test_a_form_that_would_change_its_meaning_and_a_cycle_are_refused(line):
    with pytest.raises(ValueError, match=r"a\.js"):
        bundle("a.js", {"a.js": f"{line}\n"}.__getitem__)
