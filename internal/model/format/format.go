// Package format reads and writes the record as it is stored. It writes format 2, and reads format 1 through one migration.
package format

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/zedkube/zedkube/internal/model"
)

// Version is the format that Encode writes.
const Version = 2

// The reasons why a record cannot be used.
var (
	ErrNewer   = errors.New("it was written by a newer zedkube")
	ErrDamaged = errors.New("it is damaged")
)

type stored struct {
	Version int `json:"version"`
	model.Record
}

// Encode returns the record's file.
func Encode(record model.Record) ([]byte, error) {
	data, err := json.Marshal(stored{Version, record})
	return append(data, '\n'), err
}

// Decode reads a file of any format up to Version. Its errors are ErrNewer and ErrDamaged.
// A record of format 1 gets the sum of its file as its lineage, which tells later whether that file has been written since.
func Decode(data []byte) (record model.Record, err error) {
	// The version comes first: a newer format may have changed the type of any other field.
	var header struct{ Version int }
	err = json.Unmarshal(data, &header)
	switch {
	case err != nil:
	case header.Version > Version:
		return record, fmt.Errorf("%w, in format %d, and this one reads up to %d; install that version again", ErrNewer, header.Version, Version)
	case header.Version == Version:
		var file stored
		err = json.Unmarshal(data, &file)
		record = file.Record
	case header.Version == 1:
		var file record1
		err = json.Unmarshal(data, &file)
		record = file.migrated()
		sum := sha256.Sum256(data)
		record.Revision.Lineage = hex.EncodeToString(sum[:12])
	default:
		err = errors.New("it has no format version")
	}
	if err == nil {
		err = record.Check()
	}
	if err != nil {
		return model.Record{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return record, nil
}
