"""All that the manual points to exists."""

import re

import pytest

from support import CHECKOUT, PAGES

SOURCE_FOLDERS = "dynamodb|storage|streams|replicator|regions|lab|tests|deploy|examples"


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text(), flags=re.S)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES)
def test_its_links_files_and_make_targets_exist(page):
    path = CHECKOUT / page
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(path)):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    for file in re.findall(rf"`((?:{SOURCE_FOLDERS})/[\w./]*)`", prose(path)):
        assert (CHECKOUT / file).exists(), file
    targets = re.findall(r"^([a-z-]+):", (CHECKOUT / "Makefile").read_text(), re.M)
    assert set(re.findall(r"(?:`|^)make ([a-z-]+)", path.read_text(), re.M)) <= set(targets)


def test_the_readme_lists_every_page_and_the_tutorial_first():
    listed = re.findall(r"^\| \[.*?\]\((docs/.*?)\)", (CHECKOUT / "README.md").read_text(), re.M)
    assert listed[0] == "docs/tutorial.md"
    assert sorted(listed) == [page for page in PAGES if page.startswith("docs/")]
