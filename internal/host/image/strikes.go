package image

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"

	"github.com/zedkube/zedkube/internal/host"
)

// maxStrikes is how many wrong sums put a URL out of a download.
const maxStrikes = 2

// strikes is the path of a file that counts one URL's wrong sums. The count outlasts
// a Fetch, or each retry after an outage would download the same wrong file again.
type strikes string

func (f *folder) strikesDir() string { return filepath.Join(f.dir, ".strikes") }

func (f *folder) strikes(u *url.URL) strikes {
	return strikes(filepath.Join(f.strikesDir(), fmt.Sprintf("%x", sha256.Sum256([]byte(u.String())))))
}

func (f *folder) clearStrikes() { _ = os.RemoveAll(f.strikesDir()) }

// count is 0 if the file is missing or damaged, which costs only another try.
func (s strikes) count() int {
	text, _ := os.ReadFile(string(s))
	count, _ := strconv.ParseUint(string(text), 10, 8)
	return int(count)
}

func (s strikes) set(count int) error {
	if err := host.WriteDurably(string(s), []byte(strconv.Itoa(count))); err != nil {
		return diskError{err}
	}
	return nil
}
