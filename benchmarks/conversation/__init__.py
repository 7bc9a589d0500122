"""What conversations cost here and in Open WebUI, measured in turn against one model stub."""
