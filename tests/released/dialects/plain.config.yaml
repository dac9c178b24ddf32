pin: {}
