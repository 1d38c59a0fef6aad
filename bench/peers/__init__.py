"""The cedar paper's pipelines, written for each peer as its own guide recommends."""
