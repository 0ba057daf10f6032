catalog:
  warehouse: ${WAREHOUSE:-./warehouse}
  # A runtime option is never stored, so other engines see an ordinary Parquet table.
  options: {table-runtime.file.format.provider: parquet-go}
pipelines:
  - name: orders
    source: {file: {paths: [orders.jsonl]}}
    table: {name: shop.orders}
