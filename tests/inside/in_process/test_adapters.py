"""Which frameworks are patched, with small packages in their place. `make compat` has the real ones."""

import pytest

SMOLAGENTS = """
class Tool:
    inputs = {"to": {}}
    def __call__(self, *args, sanitize_inputs_outputs=False, **kwargs):
        return self.forward(*args, **kwargs)
class FinalAnswerTool(Tool):
    def forward(self, answer): ...
"""
SEND = """
    import smolagents

    class Send(smolagents.Tool):
        name = "send"
        def forward(self, to):
            ran("send")
            return f"{to} {uuid.uuid4()}"

    print(Send()("ann"))
"""


def install(retape, source):
    retape.write("smolagents/__init__.py", source)
    retape.write(
        "smolagents/agent_types.py",
        "def handle_agent_input_types(*args, **kwargs): ...\ndef handle_agent_output_types(output, output_type): ...",
    )
    retape.write("smolagents/remote_executors.py", "class RemotePythonExecutor:\n def send_tools(self, tools): ...")
    retape.write("smolagents-9.8.7.dist-info/METADATA", "Name: smolagents\nVersion: 9.8.7\n")


def test_only_an_imported_framework_is_patched_and_a_projects_own_agents_are_left_alone(retape, agent, record, ran):
    install(retape, SMOLAGENTS)
    retape.write("pydantic_ai.py", "raise SystemExit('nobody imported this')")
    retape.write("agents/__init__.py", "class Agent: ...")
    command = agent(SEND + "    import agents\n    print(*sorted(m for m in sys.modules if '.adapters.' in m))")
    recorded = record(*command).stdout
    assert [name.rpartition(".")[2] for name in recorded.split()[2:]] == ["openai_agents", "seams", "smolagents"]
    assert (retape.ok("replay", *command).stdout, ran()) == (recorded, ["send"])


@pytest.mark.parametrize(
    ("was", "now", "cause"),
    [("FinalAnswerTool", "LastWord", "FinalAnswerTool"), ("sanitize_inputs_outputs", "clean", "Tool.__call__ takes")],
)
def test_a_seam_that_has_moved_fails_the_run_and_names_the_version(retape, agent, ran, was, now, cause):
    install(retape, SMOLAGENTS.replace(was, now))
    careless = "    try:\n        import smolagents\n    except ImportError:\n        sys.exit()\n"
    result = retape.run("record", "--in-process", *agent(careless + SEND))
    assert (result.returncode, ran()) == (3, [])
    assert "smolagents 9.8.7" in result.stderr and cause in result.stderr
