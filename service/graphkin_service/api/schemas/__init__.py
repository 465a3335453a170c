"""The bodies of requests and answers.

Requests are pydantic models, except that graphs pass through them unread, for GraphReader.
Answers are TypedDicts: they describe the API and are type-checked, at no cost per request.
"""
