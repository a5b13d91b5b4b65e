package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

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

// LoadRecord returns an empty record if there is none. It fails with
// ErrCorruptRecord or ErrNewerRecord only after it has read the whole file. Any
// other error says nothing about the content, which must then be left alone.
func LoadRecord(stateDir string) (model.Record, error) {
	path := filepath.Join(stateDir, recordFile)
	data, err := textfile.Read(path, maxRecordSize)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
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

func encodeRecord(record model.Record) ([]byte, error) {
	data, err := json.Marshal(storedRecord{recordVersion, record})
	return append(data, '\n'), err
}

// SetRecordAside keeps a damaged record for whoever wants to look at it.
func SetRecordAside(stateDir string) error {
	path := filepath.Join(stateDir, recordFile)
	return os.Rename(path, path+".damaged")
}
