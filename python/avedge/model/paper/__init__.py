"""What a model needs to run one of the first paper's methods. The default method imports none of it."""
