<!-- Trades a token for a cookie, and stays at the address that was asked for. -->
<script lang="ts">
  import { answer, api, statusOf } from '../api/client';
  import { identity } from '../api/identity.svelte';
  import { router } from '../lib/router.svelte';
  import Form from '../ui/Form.svelte';
  import Prose from '../ui/Prose.svelte';

  const { reason }: { reason?: string } = $props();
  let pasted = $state('');

  async function signIn(): Promise<void> {
    const token = pasted.trim();
    if (token.startsWith(document.baseURI)) return location.assign(token);
    // A header holds bytes, and the daemon reads them as UTF-8.
    const headers = { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
    await answer(api.POST('/sign-in', { headers })).catch((error) => {
      const isUnknown = statusOf(error) === 401;
      throw isUnknown ? new Error('That token is not known here. It may be mistyped, or have been revoked.') : error;
    });
    const { person, shared_sessions } = await answer(api.GET('/me', { headers }));
    if (!person) location.assign(new URL(`sessions/${shared_sessions[0]}`, document.baseURI));
    else if (router.get('then')) router.go(`sessions/${Number(router.get('then'))}`);
    identity.doubts += 1;
  }
</script>

<div class="card stack">
  <h1>Sign in</h1>
  {#if reason}<p class="warning" role="status"><Prose text={reason} /></p>{/if}
  <p class="muted">
    Paste your token, which an administrator can make you. On your own machine, <code>lanewise sign-in</code> prints a link
    that signs you in.
  </p>
  <Form verb="Sign in" onsubmit={signIn}>
    <label class="field">
      Token<input
        class="mono"
        type="password"
        required
        autocomplete="current-password"
        bind:value={pasted}
        {@attach (input) => input.focus()}
      />
    </label>
  </Form>
</div>

<style>
  .card {
    align-self: center;
    width: 400px;
    margin-top: 14vh;
    padding: 24px;
  }
  input {
    height: 30px;
  }
</style>
