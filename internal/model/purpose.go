package model

import ds "github.com/zedkube/zedkube/pkg/drainstatus"

// WithPurpose returns the published request for a maintenance or a retirement, or the zero value if there is none.
func WithPurpose(requests []ds.Request) ds.Request {
	for _, request := range requests {
		if request.Purpose != "" {
			return request
		}
	}
	return ds.Request{}
}
