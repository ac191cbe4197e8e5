<!-- Trades a token for a cookie, and stays at the address that was asked for. -->
<script lang="ts">
  import { answer, api } from '../api/client';
  import Form from '../ui/Form.svelte';
  import Page from './Page.svelte';

  const { onsignin }: { onsignin: () => void } = $props();
  let token = $state('');

  async function signIn(): Promise<void> {
    await answer(api.POST('/sign-in', { headers: { Authorization: `Bearer ${token.trim()}` } }));
    onsignin();
  }
</script>

<Page title="Sign in">
  <div class="card stack">
    <h1>Sign in</h1>
    <p class="muted">
      Paste your token. The link that <code>lanewise serve</code> prints has one in it, and an administrator can make you
      your own.
    </p>
    <Form verb="Sign in" onsubmit={signIn}>
      <label class="field">
        Token<input
          class="mono"
          type="password"
          required
          autocomplete="current-password"
          bind:value={token}
          {@attach (input) => input.focus()}
        />
      </label>
    </Form>
  </div>
</Page>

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
