"""From a recording to text: packed models, Whisper, and subtitles."""
