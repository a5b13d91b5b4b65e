package doctor

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// checkVersion compares found with oldest in full, and with newest by its minor
// version only. An empty newest sets no upper limit.
func checkVersion(name, found, oldest, newest string) Check {
	supported := oldest + " and later"
	if newest != "" {
		supported = oldest + " to " + newest
	}
	v, err := version.ParseGeneric(found)
	if err != nil {
		return warn(name, fmt.Sprintf("its version %q is not understood", found), "make sure that it is among "+supported)
	}
	if !v.AtLeast(version.MustParseGeneric(oldest)) {
		return fail(name, fmt.Sprintf("%s is too old; zedkube supports %s", found, supported), "upgrade "+name)
	}
	if newest != "" && version.MustParseGeneric(newest).LessThan(version.MajorMinor(v.Major(), v.Minor())) {
		return warn(name, fmt.Sprintf("%s is newer than zedkube knows; it supports %s", found, supported), "upgrade zedkube, or try a drain while someone watches")
	}
	return pass(name, found+" is supported")
}
