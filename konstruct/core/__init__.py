"""The graph, SQL analysis, trees, documents and file formats: everything that knows nothing of dbt."""
