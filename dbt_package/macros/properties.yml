version: 2

macros:
  - name: test_total_conserved
    description: The total of a column equals a total of an upstream relation.
    arguments:
      - name: model
        type: relation
        description: The relation that the test is declared on.
      - name: column_name
        type: column
        description: The measure. dbt gives it when the test is declared on a column.
      - name: compare_model
        type: relation
        description: The upstream relation, as ref() or source().
      - name: compare_column
        type: column
        description: "The upstream column. Default: column_name for a sum, and the rows for a count."
      - name: aggregate
        type: string
        description: "How the upstream total is taken: sum (the default) or count."
      - name: factor
        type: any
        description: "What the upstream total is multiplied by: a number, or a fraction such as 1/3. Default 1."
      - name: filter
        type: string
        description: A SQL condition that picks the rows of compare_model. The config `where` picks the model's.
      - name: partition_by
        type: string
        description: A column or SQL expression of the model. It is cast to a date, and each day is compared.
      - name: compare_partition_by
        type: string
        description: "The same for compare_model. Default: partition_by."
      - name: plus
        type: list[any]
        description: >-
          More upstream totals to add, each with compare_model and any of compare_column, aggregate, factor, filter and
          compare_partition_by.
      - name: tolerance
        type: float
        description: The difference allowed, as a share of the sum of magnitudes. Default 0.
      - name: float_tolerance
        type: float
        description: The same, for floats and for factors that no decimal spells. Default 1e-9.
      - name: sensitive
        type: any
        description: More columns whose totals and days are not to be shown, or true for all.

  - name: test_row_count_matches
    description: The model has as many rows as an upstream relation.
    arguments:
      - name: model
        type: relation
        description: The relation that the test is declared on.
      - name: compare_model
        type: relation
        description: The upstream relation, as ref() or source().
      - name: factor
        type: any
        description: "What the upstream total is multiplied by: a number, or a fraction such as 1/3. Default 1."
      - name: filter
        type: string
        description: A SQL condition that picks the rows of compare_model. The config `where` picks the model's.
      - name: partition_by
        type: string
        description: A column or SQL expression of the model. It is cast to a date, and each day is compared.
      - name: compare_partition_by
        type: string
        description: "The same for compare_model. Default: partition_by."
      - name: plus
        type: list[any]
        description: >-
          More upstream counts to add, each with compare_model and any of factor, filter and compare_partition_by.
      - name: tolerance
        type: float
        description: The difference allowed, as a share of the sum of magnitudes. Default 0.
      - name: sensitive
        type: any
        description: More columns whose totals and days are not to be shown, or true for all.

  - name: test_additive
    description: >-
      A measure's values add up to the measure taken over all upstream rows at once, and repeating those rows doubles
      it.
    arguments:
      - name: model
        type: relation
        description: The relation that the test is declared on.
      - name: column_name
        type: column
        description: The measure. dbt gives it when the test is declared on a column.
      - name: compare_model
        type: relation
        description: The upstream relation, as ref() or source().
      - name: expression
        type: string
        description: The measure as a SQL aggregate over compare_model, such as sum(cents) * 0.01.
      - name: filter
        type: string
        description: A SQL condition that picks the rows of compare_model. The config `where` picks the model's.
      - name: tolerance
        type: float
        description: The difference allowed, as a share of the sum of magnitudes. Default 0.
      - name: float_tolerance
        type: float
        description: The same, for floats and for factors that no decimal spells. Default 1e-9.
      - name: sensitive
        type: any
        description: More columns whose totals and days are not to be shown, or true for all.

  - name: test_min_group_size
    description: Every group holds at least k. Only the number of smaller groups is reported.
    arguments:
      - name: model
        type: relation
        description: The relation that the test is declared on.
      - name: group_by
        type: list[column]
        description: The columns that make a group. NULL is a value like any other.
      - name: k
        type: int
        description: The least size, at least 2. Default 10.
      - name: count_distinct
        type: column
        description: Count this column's distinct values, and not rows. With compare_model, it is a column of that.
      - name: size_column
        type: column
        description: For a model that is already aggregated, the column with each row's group size. NULL is 0.
      - name: compare_model
        type: relation
        description: >-
          For an aggregated model with no such column, the relation whose rows are counted for each of its groups.
      - name: compare_group_by
        type: list[column]
        description: "The columns of compare_model that match group_by. Default: the same names."
      - name: measures
        type: list[column]
        description: A row in which all of these are NULL is suppressed, and is not checked.
      - name: column_name
        type: column
        description: One more column to group by. dbt gives it when the test is declared on a column.

  - name: test_no_personal_data
    description: No value holds anything shaped like an e-mail address, a phone number or a card number.
    arguments:
      - name: model
        type: relation
        description: The relation that the test is declared on.
      - name: column_name
        type: column
        description: "The column. Default: every text column."
      - name: shapes
        type: list[string]
        description: "Any of email, phone and card. Default: all three."
      - name: exclude
        type: list[string]
        description: Columns to leave out when every text column is looked at.

  - name: test_not_copied_in_clear
    description: A column holds no value of a sensitive column, whatever its letter case and the spaces round it.
    arguments:
      - name: model
        type: relation
        description: The relation that the test is declared on.
      - name: column_name
        type: column
        description: "The column. Default: every text column."
      - name: compare_model
        type: relation
        description: The relation with the sensitive column, as ref() or source().
      - name: compare_column
        type: any
        description: "The sensitive column, or a list of them. Default: column_name."
      - name: max_share
        type: float
        description: The share of the column's distinct values that may match. Default 0.
      - name: min_length
        type: int
        description: Shorter values are ignored. Default 1.
      - name: exclude
        type: list[string]
        description: Columns to leave out when every text column is looked at.

  - name: check_laws
    description: Runs the laws that `konstruct dbt sync` wrote, prints a table, and exits 1 if one fails.
    arguments:
      - name: select
        type: any
        description: "A model's name, or a list of them. Default: every model."

  - name: check_sensitivity
    description: Runs the sensitivity checks that `konstruct dbt sync` wrote, prints a table, and exits 1 if one fails.
    arguments:
      - name: select
        type: any
        description: "A model's name, or a list of them. Default: every model."

  - name: erasure_plan
    description: Prints the SQL that erases one person's rows. It runs nothing.
    arguments:
      - name: key
        type: any
        description: "The person's key: text, or a whole number."
      - name: entity
        type: string
        description: The plan's entity or key column. It may be left out when there is one plan.

  - name: define
    description: Prints a business term from definitions.yml, as `konstruct dbt sync` last saw it.
    arguments:
      - name: term
        type: string
        description: A term, a synonym, a column or a relation.
