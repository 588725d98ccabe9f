# Chats that have no sink of their own take a webhook with a template.
sinks:
  - name: mattermost
    type: webhook
    url: {env: MATTERMOST_WEBHOOK_URL}
    mentions:
      ada: "@ada"
    template: '{"username": "Taskwire", "text": {{json (print .Markdown "\n" .Mentions)}}}'
  - name: google-chat
    type: webhook
    url: {env: GOOGLE_CHAT_WEBHOOK_URL}
    mentions:
      ada: "<users/123456789012345678901>"
    template: '{"text": {{json (print .Text "\n" .Mentions)}}}'
