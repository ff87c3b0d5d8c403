/** Stands in for a call to a language model. Like one, it answers the same prompt differently each time. */
export async function generate(prompt: string): Promise<string> {
  return `# Announcement\n\n${prompt}\n\nWritten at ${new Date().toISOString()}.\n`;
}
