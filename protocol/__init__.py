"""Topics, messages, the weight codec and the MQTT link."""
