//go:build !linux

package sandbox

import "errors"

func (*Sandbox) probeBubblewrap() (*Backend, error) { return nil, errors.New("bubblewrap needs Linux") }

func probeLandlock() (*Backend, error) { return nil, errors.New("landlock needs Linux") }
