import pytest

TERM = """\
terms:
  - name: Email
    definition: Where a member gets mail.
    sensitivity: personal
    columns: [stg_people.email]
"""


@pytest.fixture
def club(repo):
    """A committed project in which a term marks stg_people.email, and only staging may hold it."""
    repo.write({"seeds/people.csv": "id,email,town,pay\n1,a@example.com,Ash,5\n", "definitions.yml": TERM})
    repo.write({"konstruct.toml": '[sensitivity]\nholders = ["stg_*"]\n'})
    return repo.models(
        stg_people="select id, email, town, pay from @people", towns="select id, town from @stg_people"
    ).commit()
