package eve

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	maxRequestSize = 64 << 10
	maxDetail      = 200 // characters
)

// parseRequest turns a NodeDrainRequest into a request that lacks only its source.
func parseRequest(data []byte) (model.Request, error) {
	r, err := textfile.JSON[ds.NodeDrainRequest](data)
	if err != nil {
		return model.Request{}, err
	}
	by, err := requester(r.RequestedBy)
	if err != nil {
		return model.Request{}, err
	}
	r.Context = strings.TrimSpace(r.Context)
	// The ID is of the values, not the bytes, which differ with the route they took.
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %d %s", r.RequestedAt.Unix(), r.RequestedAt.Nanosecond(), by, r.Context))
	request := model.Request{
		ID:        hex.EncodeToString(sum[:12]),
		Operation: ds.Drain,
		Requester: by,
		Detail:    plain.Line(fmt.Sprintf("%.*s", maxDetail, r.Context)),
	}
	switch intent := ds.Operation(strings.ToLower(r.Context)); {
	case by == ds.RequestedByUpdate:
		request.Intent = ds.Update
	case intent == ds.Reboot, intent == ds.Shutdown:
		request.Intent = intent
	}
	return request, nil
}

func requester(n ds.Requester) (ds.Requester, error) {
	if n < 0 || n > ds.RequestedByUpdate {
		return 0, fmt.Errorf("RequestedBy is %d; use 2 for a reboot or shutdown, 3 for an update, or 1 for neither", n)
	}
	return max(n, ds.RequestedByNone), nil
}
