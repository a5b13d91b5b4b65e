// Package apipb holds the code that is generated from api.proto.
package apipb

//go:generate go test -run TestGeneratedCodeIsCurrent -update
