# yaml-language-server: $schema=ingestd.schema.json
# Each topic that matches becomes a table, typed by its Avro schema in the registry.
catalog:
  warehouse: ./warehouse
pipelines:
  - name: shop
    source:
      kafka:
        brokers: ["127.0.0.1:9092"]
        topic-pattern: shop-.*
    decode:
      format: avro
      registry: {url: "http://127.0.0.1:8081"}
    table:
      name: shop.{topic}
