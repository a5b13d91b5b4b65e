package model

// Image says where an update's file comes from. The zero value means that there is nothing to download.
type Image struct {
	// ID is the UUID of the controller's content tree. It is empty for an operator's image.
	ID string `json:"id,omitempty"`
	// URLs are tried in order.
	URLs   []string `json:"urls,omitempty"`
	SHA256 string   `json:"sha256,omitempty"` // lower-case hex
	// MaxBytes bounds the file. Zero means that the size is not known.
	MaxBytes int64 `json:"maxBytes,omitempty"`
	// Problem says why the image cannot be fetched, such as a datastore of an unknown type.
	Problem string `json:"problem,omitempty"`
}

// IsNamed reports whether there is something to download.
func (i Image) IsNamed() bool { return len(i.URLs) > 0 || i.SHA256 != "" || i.Problem != "" }

// URL is the first address, or "" if there is none.
func (i Image) URL() string {
	if len(i.URLs) == 0 {
		return ""
	}
	return i.URLs[0]
}

// Download is how far the download of an image has come.
type Download struct {
	SHA256 string
	Bytes  int64
	Total  int64 // 0 while the size is not known
	// Furthest is the most that Bytes has been in any try. Bytes goes back when a server cannot resume.
	Furthest int64
}

// FetchImage downloads and verifies an image, and returns its path as Result.Output.
type FetchImage struct{ Image }

// Key implements Action.
func (FetchImage) Key() StepKey { return StepKey{Verb: VerbFetchImage} }

// RemoveImages removes every image that has been downloaded, whole or in part.
type RemoveImages struct{}

// Key implements Action.
func (RemoveImages) Key() StepKey { return StepKey{Verb: VerbRemoveImages} }
