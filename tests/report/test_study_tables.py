from resight.report.study import study_tables


def test_a_table_has_columns_for_the_papers_figures_only_where_there_are_some():
    row = {"label": "Walk", "rank1": 0.5, "mAP": 0.4, "mAP_by_seed": [0.4]}
    row |= {"rank1_interval": (0, 1), "mAP_interval": (0, 1), "paper_rank1": None, "paper_mAP": None}
    tables = {"Reported": [row, row | {"paper_mAP": 0.7915}], "Our own": [row]}
    reported, own, *_ = study_tables(
        {"seeds": [0], "tables": tables, "gate": [], "claims": [], "costs": {}, "arms": {}}
    )
    assert [line[3:] for line in reported] == [["paper's mAP"], ["–"], ["79.15"]]
    assert [len(line) for line in own] == [3, 3]
