package lab

import (
	"io"
	"sync/atomic"
)

// Load is what a node has cost the API server.
type Load struct {
	Calls, Bytes int // so far; the bytes are those of the replies
	Watches      int // open now
}

// Load returns the node's figures.
func (k *Link) Load() Load {
	return Load{Calls: k.Count(nil), Bytes: int(k.received.Load()), Watches: int(k.watches.Load())}
}

type countedBody struct {
	io.ReadCloser
	bytes *atomic.Int64
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.bytes.Add(int64(n))
	return n, err
}
