package updater

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const maxArtifactHeader = 1 << 20

// artifactHeader is the file header-info of a Mender Artifact. Mender's client has no command that shows it.
type artifactHeader struct {
	Provides struct {
		Name string `json:"artifact_name"`
	} `json:"artifact_provides"`
	Payloads []artifactPayload `json:"payloads"`
}

type artifactPayload struct {
	Type string `json:"type"`
}

// readArtifact reads format 3: a tar file that holds the header as another, which may be compressed.
func readArtifact(file string) (header artifactHeader, err error) {
	artifact, err := os.Open(file)
	if err != nil {
		return header, err
	}
	defer func() { _ = artifact.Close() }()
	name, content, err := findMember(artifact, "header.tar")
	if err == nil {
		content, err = decompress(name, content)
	}
	if err == nil {
		_, content, err = findMember(content, "header-info")
	}
	if err == nil {
		err = json.NewDecoder(io.LimitReader(content, maxArtifactHeader)).Decode(&header)
	}
	if err != nil {
		return header, fmt.Errorf("the image is not a Mender Artifact: %w", err)
	}
	return header, nil
}

// findMember returns the first file of a tar archive whose name starts so.
func findMember(archive io.Reader, prefix string) (name string, content io.Reader, err error) {
	members := tar.NewReader(archive)
	for {
		member, err := members.Next()
		if err != nil {
			return "", nil, fmt.Errorf("it has no %s: %w", prefix, err)
		}
		if strings.HasPrefix(member.Name, prefix) {
			return member.Name, members, nil
		}
	}
}

func decompress(name string, content io.Reader) (io.Reader, error) {
	switch path.Ext(name) {
	case ".gz":
		return gzip.NewReader(content)
	case ".xz":
		return xz.NewReader(content)
	case ".zst":
		return zstd.NewReader(content, zstd.WithDecoderConcurrency(1)) // it then starts no goroutine, and needs no Close
	}
	return content, nil
}
