package lab

import (
	"io"
)

// Load is what a node has cost the API server.
type Load struct {
	Calls, Bytes int // so far; the bytes are those of the replies
	Watches      int // open now
}

// Load returns the node's figures.
func (k *Link) Load() Load {
	load := Load{Watches: int(k.watches.Load())}
	for _, call := range k.Calls() {
		load.Calls++
		load.Bytes += call.Bytes
	}
	return load
}

type countedBody struct {
	io.ReadCloser
	link *Link
	call *Call
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.link.mu.Lock()
	defer b.link.mu.Unlock()
	b.call.Bytes += n
	return n, err
}
