// Package soak runs the real binary through many commits with upkeep and done markers on, beside a
// Java streaming reader, and checks that nothing grows. `make soak` runs it, on Linux.
package soak
