package host

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/model/format"
)

const (
	recordFile = "record-2.json"
	// firstRecordFile has format 1. It stays as it is while a rollback may bring back the agent that wrote it.
	firstRecordFile = "record.json"
	maxRecordSize   = 16 << 20
)

// LoadRecord returns the record that was written last, or an empty one if there is none. It fails with format.ErrDamaged or
// format.ErrNewer only after it has read the whole file. Any other error says nothing about the content, which must then be left alone.
func LoadRecord(stateDir string) (model.Record, error) {
	record, err := readRecord(filepath.Join(stateDir, recordFile))
	if err != nil {
		return model.Record{}, err
	}
	first, err := readRecord(filepath.Join(stateDir, firstRecordFile))
	switch {
	case errors.Is(err, format.ErrDamaged) && record.BootID != "":
	case err != nil:
		return model.Record{}, err
	case first.Revision.Lineage != "" && first.Revision.Lineage != record.Revision.Lineage: // it is not the file that was migrated
		return first, nil
	}
	return record, nil
}

func readRecord(path string) (model.Record, error) {
	data, err := textfile.Read(path, maxRecordSize)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return model.Record{}, nil
	}
	if err != nil {
		return model.Record{}, fmt.Errorf("the record: %w", err)
	}
	record, err := format.Decode(bytes.TrimPrefix(data, []byte("\uFEFF"))) // an editor may have added a byte order mark
	if err != nil {
		return model.Record{}, fmt.Errorf("the record %s: %w", path, err)
	}
	return record, nil
}

// SetRecordAside keeps a damaged record for whoever wants to look at it.
func SetRecordAside(stateDir string) (err error) {
	for _, name := range []string{recordFile, firstRecordFile} {
		path := filepath.Join(stateDir, name)
		if _, readErr := readRecord(path); errors.Is(readErr, format.ErrDamaged) {
			err = errors.Join(err, os.Rename(path, path+".damaged"))
		}
	}
	return err
}
