"""The paper's figures. They read results and compute nothing."""
