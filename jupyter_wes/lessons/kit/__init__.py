"""What every lesson is built from, and the lessons' only way into Wes beyond its public API.

A lesson sees the types that are defined here, so a change to the slice, the prompt, the tools or memory ends here.

project       a scratch project, with its graph and its slices
counting      tokens and prices
requests      a request that Wes built: taken apart, altered, and laid out for a provider
rehearsal     a turn whose tool calls are scripted
conversation  a scripted conversation, through compaction and settlement
memory        a throwaway memory
live          the model that the student has connected

`display`, `exercises` and `recordings` know nothing of Wes.
"""
