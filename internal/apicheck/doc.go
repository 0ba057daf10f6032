// Package apicheck has the test that reports a break of the module's exported Go API.
package apicheck
