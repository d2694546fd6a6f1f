import re
import shutil

import numpy as np

import resight
from resight.workflows.demo import demo


def headings(path):
    page = path.read_text(encoding="utf-8")
    assert not re.search(r'(src|href)="(?!data:)|<script|url\(', page)
    return re.findall(r"<h[23]>([^<]*)", page)


def test_an_evaluation_report_has_the_papers_pictures(figures, mgac_run, tmp_path):
    resight.evaluate(figures, model=mgac_run, metric="all", rerank="k-reciprocal", report=tmp_path / "r.html")
    assert {"CMC", "ROC", "mAP by distance", "Rank-1 by distance", "The worst queries"} < set(
        headings(tmp_path / "r.html")
    )
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("<meter") == 12 * 8
    assert page.count("✓") + page.count("✗") == 12 * 10


def test_a_run_report_has_curves_with_and_without_reranking(mgac_run):
    wanted = {
        "Validation, without re-ranking",
        "Validation, with k-reciprocal re-ranking",
        "Loss and its terms",
        "The standard deviation of each weight between pictures",
    }
    assert wanted < set(headings(mgac_run / "report.html"))


def test_a_report_does_without_pictures_that_are_gone(tmp_path):
    embeddings = resight.Embeddings(
        np.eye(3, dtype=np.float32), np.array(["x", "y", "z"]), np.array(["a", "a", "b"])
    )
    resight.evaluate(embeddings, report=tmp_path / "r.html")
    assert "picture not found" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_the_demo_marks_each_result_by_its_identity(tmp_path):
    searches = demo(tmp_path)
    right = [
        hits.query.split("/")[-1][:4] == hit.path.split("/")[-1][:4] for hits in searches for hit in hits
    ]
    marks = re.findall("[✓✗]", (tmp_path / "search.html").read_text(encoding="utf-8"))
    assert marks == ["✓" if each else "✗" for each in right]
    assert all(right[::10])


def test_file_names_stay_text(query, tmp_path, cli):
    names = ["<script>.jpg", "=1+1.jpg", "o'brien.jpg", '"><img src=x>.jpg', "[red]{{7}}.jpg"]
    for name in names:
        shutil.copy(query, tmp_path / name)
    printed = cli("search", tmp_path / names[0], tmp_path, "--report", tmp_path / "r.html").out
    assert all(name in printed for name in names)
    assert "&lt;script&gt;.jpg" in headings(tmp_path / "r.html")[0]
    assert "<img src=x" not in (tmp_path / "r.html").read_text(encoding="utf-8")
