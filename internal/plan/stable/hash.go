// Package stable stands in for randomness, which a pure function cannot have.
package stable

import "hash/fnv"

// Hash makes a number that follows from its parts, for a name that must be unique
// or a delay that must vary. Migrations keep such names across an upgrade.
func Hash(parts ...string) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		_, _ = h.Write(append([]byte(part), 0)) // a hash never fails to write
	}
	return h.Sum64()
}
