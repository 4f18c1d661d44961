package blob

import (
	"math"

	"golang.org/x/sys/windows"
)

func freeSpace(dir string) int64 {
	var free uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil || windows.GetDiskFreeSpaceEx(name, &free, nil, nil) != nil {
		return math.MaxInt64 / 2
	}
	return int64(free)
}
