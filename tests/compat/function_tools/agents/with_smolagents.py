"""smolagents, with tool calls and with code."""

import sample_tools as samples
from harness import call, case, fresh, instructions, main, ran, script, send_email
from smolagents import CodeAgent, FinalAnswerTool, OpenAIModel, Tool, ToolCallingAgent, tool
from smolagents.local_python_executor import CodeOutput
from smolagents.remote_executors import RemotePythonExecutor

DONE = [call("final_answer", answer="All done.")]


def agent(*tools, kind=ToolCallingAgent, **options):
    tools = [each if isinstance(each, Tool) else tool(each) for each in tools]
    return kind(tools, OpenAIModel("gpt-4o"), instructions=instructions(), verbosity_level=-1, max_steps=6, **options)


def code(text):
    return f"<code>\n{text}\n</code>"


@case(runs=["send_email"])
def errand():
    return agent(send_email).run(script([call("send_email", to="ann")], DONE))


@case(**samples.EXPECTED)
def plain_functions():
    return agent(*samples.TOOLS).run(script(*samples.TURNS, DONE))


@case(runs=["thread1", "thread2"])
def parallel_and_streamed():
    *_, last = agent(samples.in_thread, stream_outputs=True).run(script(samples.THREADS, DONE), stream=True)
    return last.output


@case(runs=["order"], hears=["OutOfStockError: order gave", "amount is required"])
def raises():
    return agent(samples.order, samples.pay).run(script([call("order", item="tea")], [call("pay")], DONE))


class Heavy(Tool):
    name, description, output_type = "heavy", "It is slow to set up.", "string"
    inputs = {"item": {"type": "string", "description": "What."}}

    def setup(self):
        ran("setup")
        super().setup()

    def forward(self, item):
        return fresh(self.name)


class Piped(Heavy):
    """Like `PipelineTool`, it has a `__call__` of its own."""

    name = "piped"

    def __call__(self, *given, sanitize_inputs_outputs=False, **named):
        return self.forward(*given, **named)


@case(runs=["setup", "heavy", "piped"], asks=[call("heavy", item="tea"), call("piped", item="jam")])
def subclasses():
    return agent(Heavy(), Piped()).run(script([call("heavy", item="tea"), call("piped", item="jam")], DONE))


@case(
    runs=["pay", "complain", "setup", "heavy", "order"],
    hears=["Receipt(total=2.5", "complain gave", "order gave"],
    asks=[call("pay", amount=2.5), call("heavy", item="tea")],
    announced=["LocalPythonExecutor"],
)
def code_agent():
    steps = "print(pay(2.5), complain(about='x').note, heavy({'item': 'tea'}))", "order('jam')", "final_answer('ok')"
    return agent(samples.pay, samples.complain, samples.order, Heavy(), kind=CodeAgent).run(script(*map(code, steps)))


class Shouting(FinalAnswerTool):
    def forward(self, answer):
        ran("final")
        return answer.upper()


@case(runs=["send_email", "final"], again=["final"], announced=["final_answer"], asks=[call("send_email", to="bo")])
def managed_agents_and_own_final_answers():
    inner = script([call("send_email", to="bo")], DONE, name="inner")
    mailer = agent(send_email, name="mailer", description="Mails.")
    mailer.prompt_templates["managed_agent"]["task"] = inner
    return agent(Shouting(), managed_agents=[mailer]).run(script([call("mailer", task="go")], DONE))


class Far(Tool):
    name = "far"
    description = "Its source is sent away."
    inputs = {}
    output_type = "string"

    def forward(self):
        return "far"


@case(announced=["far"], hears=["class Far"], fails=False)
def remote_executors():
    class Elsewhere(RemotePythonExecutor):
        def install_packages(self, additional_imports):
            return []

        def run_code_raise_errors(self, code):
            self.code = code
            return CodeOutput(None, "", False)

    (executor := Elsewhere([], agent().logger)).send_tools({"far": Far()})
    return agent().run(executor.code + script(DONE))


main()
