"""A chain of queries as steps that can be run one at a time, each row keeping the numbers of the rows it came from."""
