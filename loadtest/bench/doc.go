// Package bench runs the ingestd binary beside Flink and DuckDB on the same records, and has pypaimon
// read each table back. `make bench` runs it, on Linux; docs/performance.md gives the method.
package bench
