# yaml-language-server: $schema=ingestd.schema.json
# For `ingestd catalog serve -c`: a REST catalog on S3 that gives clients their keys and a read cache.
catalog:
  warehouse: s3://lake/warehouse
  options: {s3.endpoint: "http://127.0.0.1:9000", s3.path-style-access: "true"}
catalog-server:
  token: ${CATALOG_TOKEN:-}
  state: ./catalog.db
  table-tokens:
    options:
      s3.endpoint: http://127.0.0.1:9000
      s3.path-style-access: "true"
      s3.access-key: ${CLIENT_S3_KEY:-}
      s3.secret-key: ${CLIENT_S3_SECRET:-}
      io-cache.enabled: "true"
      io-cache.policy: read,meta
      io-cache.endpoint: http://127.0.0.1:9100
