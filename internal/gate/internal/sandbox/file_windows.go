package sandbox

// Windows has no back end, so no plan is ever enforced.

func identity(string) [2]int64 { return [2]int64{} }

func ownDirectory(string) bool { return false }
