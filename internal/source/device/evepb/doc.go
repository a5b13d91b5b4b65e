// Package evepb holds the code that is generated from config.proto.
package evepb

//go:generate go test -run TestGeneratedCodeIsCurrent -update
