"""scripts/check-layers."""

import pytest

from support import REPO
from support.processes import run

CHECK = REPO / "scripts/check-layers"


def test_includes_of_lower_layers_and_libraries_pass(make_root):
    source = '#include <vector>\n#include "base/a.hpp"\n#include "derive/b.hpp"\n#include "verbena/c.hpp"'
    assert run(CHECK, make_root({"src/render/top/frame.cpp": source})).stderr == ""


@pytest.mark.parametrize(
    "file, include, message",
    [
        ("src/derive/a.cpp", '"os/files.hpp"', "src/derive/a.cpp:1: derive may not include os/files.hpp"),
        ("src/transfer/a.hpp", "<model/device.hpp>", "transfer may not include model/device.hpp"),
        ("src/os/a.cpp", '"os/../cli/command.hpp"', 'as "layer/file.hpp"'),
        ("include/verbena/a.hpp", '"base/error.hpp"', "include/verbena may not include base/error.hpp"),
        ("src/render/a.cpp", '"faults/judge.hpp"', "render may not include faults/judge.hpp"),
        ("src/alarms/a.cpp", '"faults/fault.hpp"', "alarms may not include faults/fault.hpp"),
        ("src/misc/a.cpp", "<vector>", "misc is not a layer"),
    ],
)
def test_a_wrong_include_is_named(make_root, file, include, message):
    assert message in run(CHECK, make_root({file: f"#include {include}"}), status=1).stderr
