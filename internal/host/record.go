package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
)

const (
	recordFile    = "record.json"
	recordVersion = 1
	maxRecordSize = 16 << 20
)

// The reasons why a record that exists cannot be used.
var (
	ErrNewerRecord   = errors.New("it was written by a newer zedkube")
	ErrCorruptRecord = errors.New("it is damaged")
)

type storedRecord struct {
	Version int `json:"version"`
	model.Record
}

// LoadRecord returns an empty record if there is none.
func LoadRecord(stateDir string) (model.Record, error) {
	path := filepath.Join(stateDir, recordFile)
	data, err := textfile.Read(path, maxRecordSize)
	if errors.Is(err, fs.ErrNotExist) {
		return model.Record{}, nil
	}
	if err != nil {
		return model.Record{}, fmt.Errorf("the record: %w", err)
	}
	record, err := parseRecord(data)
	if err != nil {
		return model.Record{}, fmt.Errorf("the record %s: %w", path, err)
	}
	return record, nil
}

func parseRecord(data []byte) (model.Record, error) {
	// The version comes first: a newer format may have changed the type of any other field.
	header, err := textfile.JSON[struct{ Version int }](data)
	switch {
	case err != nil:
		return model.Record{}, fmt.Errorf("%w: %w", ErrCorruptRecord, err)
	case header.Version > recordVersion:
		return model.Record{}, fmt.Errorf("%w, in format %d, and this one reads up to %d; install that version again", ErrNewerRecord, header.Version, recordVersion)
	case header.Version < 1:
		return model.Record{}, fmt.Errorf("%w: it has no format version", ErrCorruptRecord)
	}
	stored, err := textfile.JSON[storedRecord](data)
	if err == nil {
		err = stored.Check()
	}
	if err != nil {
		return model.Record{}, fmt.Errorf("%w: %w", ErrCorruptRecord, err)
	}
	return stored.Record, nil
}

// SaveRecord returns once the record and its folder are on the disk.
func SaveRecord(stateDir string, record model.Record) error {
	data, err := json.Marshal(storedRecord{recordVersion, record})
	if err != nil {
		return err
	}
	return WriteDurably(filepath.Join(stateDir, recordFile), append(data, '\n'))
}

// SetRecordAside keeps a damaged record for whoever wants to look at it.
func SetRecordAside(stateDir string) error {
	path := filepath.Join(stateDir, recordFile)
	return os.Rename(path, path+".damaged")
}
