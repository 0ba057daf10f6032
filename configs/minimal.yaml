# yaml-language-server: $schema=ingestd.schema.json
# The least that works. Columns are inferred, and new fields are added as they appear.
catalog:
  warehouse: ./warehouse
pipelines:
  - name: clicks
    source:
      kafka: {brokers: ["127.0.0.1:9092"], topics: [clicks]}
    table:
      name: web.clicks
