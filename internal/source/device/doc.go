// Package device reads the controller's device config, EVE's EdgeDevConfig, from
// a file or a URL. It reports what the config says; plan decides what follows.
//
// docs/eve.md says what each field orders, and evepb/config.proto has their numbers. Every other field is skipped. "reboot": {} is
// counter 0, since both formats leave zeros out, and a config without reboot orders nothing.
//
// # Formats
//
// The content decides the format, and not the file's name or the Content-Type. It is protobuf, protojson, or JSON as eden writes it,
// and may be wrapped in a ConfigResponse. The two JSON dialects may be mixed, case and underscores in a key do not matter, and numbers
// may be in quotes. JSON may be UTF-8, or UTF-16 with a byte order mark. Rename a protobuf file into place, since one that is cut off
// between two fields is still valid.
//
// These are faults, after which the last good config stands:
//
//   - a file that is missing, empty, half-written, not a regular file, or not trusted;
//   - JSON that is not one object, has a comment or a trailing comma, or is in another encoding;
//   - an OS version that looks like an option or a path;
//   - a counter that is not a whole number from 0 to 4294967295, or whose key is misspelt;
//   - an error page: HTML, plain text, or a JSON object that has the key error or no key of a device config. {} is an empty config in
//     a file, and a fault from a URL.
//
// A config may have 4 MiB after decompression and 10,000 levels, and its UUID 256 bytes. A timestamp over a year ahead of the node's
// clock is obeyed with a warning, and not recorded.
//
// # The image
//
// A content tree needs its sha256, may not be a CONTAINER, and is refused if the file exceeds a maxSizeBytes other than 0. The first
// eight datastores of ds_ids_list are tried in order, or dsId if that list is empty. Only DsHttp and DsHttps are used, with no
// credentials or with the apiKey Basic and user:password in base64, over HTTPS. A source's credentialsFile takes their place.
// cipherData and dsCertPEM are not read. A node with neither images.sources nor an updater that needs an image downloads nothing. A
// change of the image's URL, credentials, sum or size counts as a retry of a failed download.
//
// # A file or a URL
//
// A file is watched with inotify, also through symlinks, and is read every 10 s besides. A URL gets a GET every 0.5 to 1 times the
// interval, with If-None-Match, through the usual proxy variables. One fetch may take 30 s, 5 redirects and 64 KiB of headers. A user
// and password in the URL are sent as basic authentication, unless there is a token. A redirect to another host, port or scheme gets
// no credentials, and one from HTTPS to HTTP is refused.
package device
