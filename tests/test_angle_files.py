"""Angle lists as people type them and spreadsheets save them."""

from pathlib import Path

import pytest
from launcher import read, refusal, run, write

COMMAND = "project dot.h5 --angles angles.txt -o out.h5"


def save(text, encoding="utf-8"):
    write("dot.h5", data=[[1.0]])
    Path("angles.txt").write_bytes(text.encode(encoding))


@pytest.mark.parametrize(
    "text",
    [
        "0\n22.5\n-45\n",
        "\ufeff0\r\n22.5\r\n\r\n-45",
        "0\r22.5\r-45\r",
        "0, 22.5, -45\n",
        "  0.000e+00\t2.250E+01\t-4.5e1\n",
        "0\n22,5\n-45\n",
        "0;22,5;-45",
        "# from the stage log\n0 # first\n+22.5\u00b0\n\u221245\n",
        "Scan 12, 3 March\n\nANGLE\n0\n22.5\n-45\n,,\n",
        '"frame","Theta (deg)","time"\n"1","0","9:00"\n"2","22.5",""\n"3","-45","9:02"\n',
        "time,angle\ns,rad\n1,0\n2,0.39269908169872414\n3,-0.7853981633974483\n",
        "frame;angle\n1;0\n2;22,5\n3;-45\n",
        "angle [rad]\n0\n0.39269908169872414\n-0.7853981633974483\n",
    ],
    ids=repr,
)
def test_spellings(text):
    save(text)
    run(COMMAND)
    assert read("out.h5", "theta") == pytest.approx([0, 22.5, -45])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no list of numbers"),
        ("0\n1O\n20\n", "line 2"),
        ("0\nnan\n", "line 2"),
        ("angle\nabout 5\n10\n", "line 2"),
        ("0\n#DIV/0!\n10\n", "line 2"),
        ("frame,angle\n1,\n2,\n", "is empty"),
        ("1,5\n2,5\n", "one number or two"),
        ("1 0\n2 45\n", "one number a line"),
        ("\n".join(str(view / 10) for view in range(31)), "look like radians"),
        ("1\n" * 100001, "more than 100000"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_what_is_unclear_is_named(text, cause):
    save(text)
    assert cause in refusal(COMMAND)


def test_utf16_is_named():
    save("0\n45\n", "utf-16")
    assert "save it as UTF-8" in refusal(COMMAND)
