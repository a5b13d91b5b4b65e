// Package textfile reads files that people and other programs write, without
// hanging and with errors that name the cause.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// Read returns the bytes of the regular file at path, following symlinks, if
// there are at most limit of them. Every error is an *fs.PathError. It is
// fs.ErrNotExist only if nothing is at path: a dangling symlink is a fault, not
// a file that was withdrawn.
func Read(path string, limit int64) ([]byte, error) {
	data, err := read(path, limit)
	if err != nil {
		return nil, ReadError(path, err)
	}
	return data, nil
}

// ReadError gives an error in reading path the form that Read's errors have.
func ReadError(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if errors.Is(err, fs.ErrNotExist) {
		if target, linkErr := os.Readlink(path); linkErr == nil {
			err = fmt.Errorf("is a symlink to %q, which does not exist", target)
		}
	}
	return &fs.PathError{Op: "read", Path: path, Err: err}
}

// ReadText is Read followed by Decode.
func ReadText(path string, limit int64) ([]byte, error) {
	data, err := Read(path, limit)
	if err != nil {
		return nil, err
	}
	text, err := Decode(data)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return text, nil
}

func read(path string, limit int64) ([]byte, error) {
	// Look first, since merely opening a device can have an effect.
	info, err := os.Stat(path)
	if err == nil {
		err = check(info, limit)
	}
	if err != nil {
		return nil, err
	}
	// The file may be swapped for a FIFO meanwhile, so do not block, and look again.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err = f.Stat()
	if err == nil {
		err = check(info, limit)
	}
	if err != nil {
		return nil, err
	}
	return ReadAll(f, limit)
}

// ReadAll reads r to its end, and fails as soon as it yields more than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, nil
}

func check(info fs.FileInfo, limit int64) error {
	switch mode := info.Mode(); {
	case mode.IsDir():
		return errors.New("is a folder, not a regular file")
	case mode&fs.ModeNamedPipe != 0:
		return errors.New("is a FIFO, not a regular file")
	case mode&fs.ModeSocket != 0:
		return errors.New("is a socket, not a regular file")
	case !mode.IsRegular():
		return errors.New("is a device, not a regular file")
	case info.Size() > limit:
		return tooLarge(limit)
	}
	return nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("is larger than the limit of %d bytes", limit)
}
