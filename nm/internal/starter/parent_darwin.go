package starter

func forgetParent() error { return nil }
