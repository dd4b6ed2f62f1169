"""An agent for SimulEval, which measures the quality of live translation against its latency."""

from argparse import ArgumentParser, Namespace

from simuleval.agents import Action, ReadAction, SpeechToTextAgent, WriteAction

from espst.translate.speech_model import load
from espst.translate.streaming import STEP, Stream


class Agent(SpeechToTextAgent):  # type: ignore[misc]
    def __init__(self, args: Namespace) -> None:
        self._model = load(args.model, beam_size=args.beam_size, device=args.device)
        super().__init__(args)

    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        parser.add_argument("--model", required=True, help="as for espst translate")
        parser.add_argument("--task", default="translate", choices=("translate", "transcribe"))
        parser.add_argument("--step", type=float, default=STEP, help="seconds between decodings")
        parser.add_argument("--beam-size", type=int, help="instead of the model's own")

    def reset(self) -> None:
        super().reset()
        self._stream: Stream | None = None

    def policy(self) -> Action:
        states, args = self.states, self.args
        if self._stream is None:
            self._stream = self._model.stream(args.task, states.source_sample_rate, step=args.step)
        samples, states.source = states.source, []
        text = self._stream.feed(samples, states.source_finished).committed
        if text.strip() or states.source_finished:
            return WriteAction(" ".join(text.split()), finished=states.source_finished)
        return ReadAction()
