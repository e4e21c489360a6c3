"""The paper, the authors' slides, and a case study on hydrogen."""
