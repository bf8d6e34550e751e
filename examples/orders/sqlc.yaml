version: "2"
sql:
  - engine: postgresql
    schema: schema.sql
    queries: queries.sql
    gen:
      go:
        package: store
        out: store
        sql_package: pgx/v5
        emit_json_tags: true
